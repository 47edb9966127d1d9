// What this browser has randomised, for all campaigns of this site. It holds no raw value.
//
// A record is {format, campaigns: {id: {key, entries: [{task, round, report, micro, state}]}}}, where an
// entry's state goes from "drawn" to "approved" to "delivered".

const FORMAT = 1;

const opened = new Promise((resolve, reject) => {
  const opening = indexedDB.open("hushstat", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("device");
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(unavailable());
});

function unavailable() {
  return new Error("This browser cannot store what it sends, so it sends nothing. Allow this site to store data.");
}

/** Changes the record, with other tabs held off. It is on disk before this returns, or unchanged if it throws. */
export async function remember(change) {
  const transaction = (await opened).transaction("device", "readwrite", { durability: "strict" });
  const store = transaction.objectStore("device");
  return new Promise((resolve, reject) => {
    store.get("record").onsuccess = ({ target }) => {
      try {
        const record = target.result ?? { format: FORMAT, campaigns: {} };
        if (record.format !== FORMAT) throw new Error("This browser holds reports in a newer format.");
        change(record);
        store.put(record, "record");
        transaction.oncomplete = () => resolve(record);
      } catch (error) {
        reject(error);
        transaction.abort();
      }
    };
    transaction.onabort = () => reject(unavailable());
  });
}
