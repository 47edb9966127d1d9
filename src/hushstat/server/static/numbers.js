// Numbers as people type and read them.

const plain = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });

export const shown = (value) => (Number.isInteger(value) ? value.toLocaleString("en") : plain(value, 6));

/** Rounded down and fit to type, so that asking for the figure shown succeeds. */
export function atMost(value) {
  if (!(value > 0)) return "0";
  if (value >= 1000) return String(Math.floor(value));
  const unit = 10 ** (Math.floor(Math.log10(value)) - 3);
  const nearest = Number(value.toPrecision(4));
  return plain(nearest > value ? nearest - unit : nearest, 4).replaceAll(",", "");
}

export const counted = (count, thing) => `${shown(count)} ${thing}${count === 1 ? "" : "s"}`;

/** A comma or a point marks the decimals. What could be read in two ways is refused. */
export function typedNumber(typed, what) {
  const text = typed.normalize("NFKC").trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    const [whole, decimal] = [text.replace(",", ""), text.replace(",", ".")];
    throw new Error(`${what}: ${text} could mean ${whole} or ${decimal}. Type one of these.`);
  }
  const value = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value))
    throw new Error(`${what}: type one number, such as 0.5, with no unit or spaces.`);
  return value;
}
