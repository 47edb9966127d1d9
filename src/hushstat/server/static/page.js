// What the three pages share. Text from anywhere else enters a page only as text nodes, or in `rendered`.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const note = (text) => element("p", { className: "aside" }, text);
export const warning = (text) => element("p", { className: "warning" }, text);
export const buttons = (...parts) => element("div", { className: "row" }, ...parts);
export const button = (text, work) =>
  element("button", { type: "button", className: "quiet", onclick: action(work) }, text);

export function facts(pairs) {
  const parts = pairs.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return element("dl", {}, ...parts);
}

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A path under the server's root, which a proxy may have moved. */
export const address = (path) => new URL(`../${path}`, import.meta.url);

/** An event handler that shows its failure, and whose button cannot be pressed twice meanwhile. */
export function action(work) {
  return async (event) => {
    event?.preventDefault();
    const pressed = event?.submitter ?? event?.currentTarget ?? {};
    pressed.disabled = true;
    byId("problem").textContent = "";
    try {
      await work();
    } catch (error) {
      byId("problem").textContent = error.message;
    } finally {
      pressed.disabled = false;
    }
  };
}

/** Calls `update` whenever what the page shows may have gone stale. */
export function whenBack(update) {
  const quietly = () => document.hidden || update().catch(() => {});
  for (const event of ["online", "focus", "visibilitychange"]) addEventListener(event, quietly);
}

export function download(name, blob) {
  const link = element("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** `text` may be a promise. Browsers offer the clipboard only over HTTPS or on the same machine. */
export function copyButton(words, text) {
  const made = button(words, async () => {
    const blob = Promise.resolve(text()).then((content) => new Blob([content], { type: "text/plain" }));
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
    made.textContent = "Copied";
    setTimeout(() => (made.textContent = words), 2000);
  });
  return navigator.clipboard?.write ? made : null;
}
