const SVG = "http://www.w3.org/2000/svg";
const RING = "M8 1.75a6.25 6.25 0 1 0 .01 0z";
const THUMB = "M5 7.5 7.5 2c1.5 0 2 1 1.7 2.3L8.8 6.5h4c.8 0 1.3.7 1.1 1.4l-1.2 4.7c-.1.5-.6.9-1.1.9H5zM5 7.5H2.25v6H5";

/** Outlines on a 16 by 16 grid. */
const PATHS = {
	alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
	bar: "M3.5 13.5v-5M8 13.5v-11M12.5 13.5v-8",
	bell: "M3 11.5h10L11.75 9.5v-3a3.75 3.75 0 0 0-7.5 0v3zM6.75 13.75h2.5",
	checked: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
	close: "M4 4l8 8M12 4l-8 8",
	copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
	donut: `${RING}M8 5.5a2.5 2.5 0 1 0 .01 0zM8 1.75V5.5`,
	down: "M8 3v10M4 9l4 4 4-4",
	download: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
	edit: "M2.5 13.5l.7-3.2 7.8-7.8 2.5 2.5-7.8 7.8zM9.5 4l2.5 2.5",
	expand: "M9.5 2.5h4v4M13.5 2.5l-4 4M6.5 13.5h-4v-4M2.5 13.5l4-4",
	form: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
	history: `${RING}M8 4.5V8l2.5 1.5`,
	line: "M2 12l4-5.5 3.5 3L14 3.5",
	list: "M2.5 4h11M2.5 8h11M2.5 12h11",
	next: "M6 3.5 10.5 8 6 12.5",
	pie: `${RING}M8 1.75V8l5.2 3.4`,
	plus: "M8 3v10M3 8h10",
	previous: "M10 3.5 5.5 8l4.5 4.5",
	report: "M2 3h12v10H2zM2 6.5h12M6.5 3v10",
	retry: "M13.3 9a5.4 5.4 0 1 1-1.1-4.4L13.5 6M13.5 2.5V6H10",
	saved: "M4 2.25h8v11.5l-4-3-4 3z",
	send: "M8 13V3M4 7l4-4 4 4",
	spark: "M8 1.5Q8.8 7.2 14.5 8 8.8 8.8 8 14.5 7.2 8.8 1.5 8 7.2 7.2 8 1.5z",
	stop: "M4.75 4.75h6.5v6.5h-6.5z",
	"thumb-down": THUMB,
	"thumb-up": THUMB,
	tick: "M3.5 8.5l3 3 6-7",
	trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
	verified: "M8 1.5l5.5 2v4.3c0 3.2-2.3 5.5-5.5 6.7-3.2-1.2-5.5-3.5-5.5-6.7V3.5zM5.6 7.9l1.7 1.7 3.1-3.4",
};

export function icon(name) {
	const svg = document.createElementNS(SVG, "svg");
	svg.setAttribute("viewBox", "0 0 16 16");
	svg.setAttribute("class", `erp-ai-icon erp-ai-icon-${name}`);
	svg.setAttribute("aria-hidden", "true");
	svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
	return svg;
}
