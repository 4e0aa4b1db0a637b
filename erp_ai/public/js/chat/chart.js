import { fill, h, iconButton, press } from "./dom.js";
import { __ } from "./locale.js";

const RESIZE_PAUSE_MS = 120;
const DARK = matchMedia("(prefers-color-scheme: dark)");

export function isRound(type) {
	return type === "pie" || type === "donut";
}

/** The server gives `slices` unless a pie would mislead. An answer stored by 0.2.0 has none. */
function types({ type, slices }) {
	const axes = { bar: __("Bar chart"), line: __("Line chart") };
	return slices || isRound(type) ? { ...axes, pie: __("Pie chart"), donut: __("Donut chart") } : axes;
}

/** The axis has bare numbers, so the caption names their currency or unit. */
function getCaption({ title, datasets, unit = "" }) {
	const caption = title || (datasets.length === 1 ? datasets[0].name : "");
	if (caption.includes(unit)) return caption;
	return caption ? `${caption} (${unit})` : unit;
}

/** Has the host draw a chart, again whenever its type, width or theme changes. One that fails leaves its table. */
export class ChartView {
	constructor(host, figure) {
		Object.assign(this, { host, figure, chart: JSON.parse(figure.dataset.chart) });
		const labels = types(this.chart);
		this.buttons = new Map(
			Object.keys(labels).map((type) => [type, iconButton(type, labels[type], () => this.draw(type))]),
		);
		this.type = this.chart.type in labels ? this.chart.type : "bar";
		const title = getCaption(this.chart);
		const description = __("A chart of the figures in the table");
		this.canvas = h("div", { class: "erp-ai-canvas", role: "img", "aria-label": description });
		const switcher = h("div", { class: "erp-ai-row", role: "group", "aria-label": __("Chart type") }, [
			...this.buttons.values(),
		]);
		fill(figure, h("figcaption", {}, title), switcher, this.canvas, [...figure.querySelectorAll("p")]);

		this.observer = new ResizeObserver(() => this.resized());
		this.observer.observe(this.canvas);
		this.redraw = () => this.draw(this.type);
		DARK.addEventListener("change", this.redraw);
	}

	resized() {
		clearTimeout(this.timer);
		if (!this.canvas.clientWidth || this.canvas.clientWidth === this.width) return;
		this.timer = setTimeout(this.redraw, this.width ? RESIZE_PAUSE_MS : 0);
	}

	async draw(type) {
		Object.assign(this, { type, width: this.canvas.clientWidth });
		if (!this.width) return;
		this.buttons.forEach((element, each) => press(element, each === type));
		const drawing = h("div");
		// The last drawing stays until this one is ready, and a late one finds its element gone.
		this.canvas.append(drawing);
		try {
			const { labels, datasets } = (isRound(type) && this.chart.slices) || this.chart;
			await this.host.drawChart(drawing, { type, labels, datasets });
			while (drawing.previousSibling) drawing.previousSibling.remove();
		} catch {
			this.close();
			fill(
				this.figure,
				h("p", { class: "erp-ai-note" }, __("The chart could not be drawn. Its figures are in the table.")),
			);
		}
	}

	close() {
		clearTimeout(this.timer);
		this.observer.disconnect();
		DARK.removeEventListener("change", this.redraw);
	}
}
