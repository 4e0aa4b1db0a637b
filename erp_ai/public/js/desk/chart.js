// frappe.Chart writes its labels as HTML and then cuts them short, which would break escaped text. So it is given
// positions for labels, and the axis and the legend are made here, as text. Only tooltips carry escaped text.

import { isRound } from "../chat/chart.js";
import { h } from "../chat/dom.js";
import { formatNumber } from "../chat/locale.js";

const COLORS = [
	"#2f80ed",
	"#f2994a",
	"#27ae7a",
	"#e5598f",
	"#8f6fe8",
	"#1fb5c9",
	"#d9b110",
	"#e2574c",
	"#7f9c3a",
	"#8a94a0",
];
const HEIGHT_PX = 230;
const UPRIGHT_LABEL_PX = 52;
const SLANTED_LABEL_PX = 18;
const SLANTED_LETTERS = 14;
const LETTER_PX = 7;
const MAX_DOTS = 31;

const escape = (text) => frappe.utils.escape_html(text);
const color = (position) => COLORS[position % COLORS.length];

export function drawChart(element, chart) {
	const plot = element.appendChild(h("div", { class: "erp-ai-plot" }));
	if (isRound(chart.type)) drawShares(plot, chart);
	else drawAxes(plot, chart);
}

/** Drawn once and at once. Left alone, it would animate, and redraw itself on every resize for as long as the desk is open. */
function draw(plot, options) {
	const still = { height: HEIGHT_PX, showLegend: 0, animate: 0, disableEntryAnimation: 1 };
	const drawn = new frappe.Chart(plot, { ...still, ...options });
	drawn.destroy();
	drawn.draw();
	drawn.update = () => {};
}

function drawAxes(plot, { type, labels, datasets }) {
	const figure = (value, { index }) => datasets[index].formatted[datasets[index].values.indexOf(value)];
	draw(plot, {
		type,
		colors: datasets.map((_, position) => color(position)),
		data: {
			labels: labels.map((_, position) => String(position)),
			datasets: datasets.map(({ name, values }) => ({ name, values })), // the library escapes these names
		},
		barOptions: { spaceRatio: 0.35 },
		lineOptions: { showDots: labels.length <= MAX_DOTS, hideDotBorder: 1, dotSize: 1.5 },
		axisOptions: {
			xAxisMode: "tick",
			shortenYAxisNumbers: 1,
			numberFormatter: (value) => formatNumber(value, { notation: "compact", maximumSignificantDigits: 4 }),
		},
		tooltipOptions: {
			formatTooltipX: (position) => escape(labels[position]),
			formatTooltipY: (value, series) => escape(figure(value, series) || "–"),
		},
	});
	if (type === "line")
		datasets.forEach(({ values }, position) => leaveGaps(plot.querySelector(`.dataset-${position}`), values));
	plot.after(axisLabels(plot, labels));
	if (datasets.length > 1) plot.parentNode.append(legend(datasets.map(({ name }) => [name])));
}

/** The library plots a missing value as zero. */
function leaveGaps(series, values) {
	const path = series.querySelector("path");
	const points = path.getAttribute("d").slice(1).split("L");
	const move = (position) => (position > 0 && values[position - 1] !== null ? "L" : "M");
	path.setAttribute(
		"d",
		points.map((point, position) => (values[position] === null ? "" : move(position) + point)).join(""),
	);
	series.querySelectorAll("circle").forEach((dot, position) => values[position] === null && dot.remove());
}

/** Wrapped where there is room, slanted where there is less, and thinned out where there is none. */
function axisLabels(plot, labels) {
	const axis = h("div", { class: "erp-ai-axis" });
	plot.after(axis);
	const room = axis.clientWidth / labels.length;
	const every = Math.ceil(SLANTED_LABEL_PX / room);
	const longest = Math.max(...labels.map((label) => label.length));
	const slanted = room < Math.min(UPRIGHT_LABEL_PX, longest * LETTER_PX);
	axis.classList.toggle("erp-ai-slanted", slanted);
	axis.style.setProperty("--letters", Math.min(longest, SLANTED_LETTERS));
	const shown = (label) => (slanted ? shorten([...label]) : label);
	const cell = (label, position) => h("div", {}, position % every === 0 && h("span", { title: label }, shown(label)));
	axis.append(...labels.map(cell));
	return axis;
}

/** From the middle, because document names differ only at their ends. */
function shorten(letters) {
	const half = SLANTED_LETTERS / 2;
	return (
		letters.length > SLANTED_LETTERS ? [...letters.slice(0, half), "…", ...letters.slice(1 - half)] : letters
	).join("");
}

function drawShares(plot, { type, labels, datasets: [{ values, formatted }] }) {
	const slices = labels
		.map((label, position) => ({ label, value: values[position], figure: formatted[position] }))
		.filter(({ value }) => value > 0);
	const data = {
		labels: slices.map(({ label }) => escape(label)),
		datasets: [{ values: slices.map(({ value }) => value) }],
	};
	// The server has made the remainder slice. Past `maxSlices`, the library would add a second one.
	const colors = slices.map((_, position) => color(position));
	draw(plot, { type, colors, data, clockWise: true, maxSlices: slices.length });
	plot.after(legend(slices.map(({ label, figure }) => [label, figure])));
}

function legend(entries) {
	const entry = ([label, figure], position) => {
		const swatch = h("i");
		swatch.style.background = color(position);
		return h("div", {}, swatch, h("span", { title: label }, label), figure && h("b", {}, figure));
	};
	return h("div", { class: "erp-ai-legend" }, entries.map(entry));
}
