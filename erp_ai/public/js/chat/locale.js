let translate = (text) => text;
let separators = { group: ",", decimal: "." };

export function useTranslations(lookUp) {
	translate = lookUp;
}

/** Takes a format as Frappe spells it, such as "#.###,##". */
export function useNumberFormat(format) {
	const group = format.match(/[^#]/)?.[0] ?? "";
	const decimal = format.match(/[^#].*([^#])/)?.[1] ?? (group === "." ? "," : ".");
	separators = { group, decimal };
}

/** Named as in the desk, so that Frappe's extractor finds the strings. */
export function __(text, values = []) {
	return translate(text).replace(/\{(\d+)\}/g, (_, position) => values[position]);
}

/** For counts, times and chart axes. The server formats the figures of an answer. */
export function formatNumber(value, options = {}) {
	const parts = new Intl.NumberFormat("en", options).formatToParts(value);
	return parts.map((part) => separators[part.type] ?? part.value).join("");
}
