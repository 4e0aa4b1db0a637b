import { Chat } from "./chat/chat.js";
import { h } from "./chat/dom.js";
import { __ } from "./chat/locale.js";
import { post, rpc } from "./chat/rpc.js";

async function drawChart(element, chart) {
	const dark = matchMedia("(prefers-color-scheme: dark)").matches;
	const response = await post("/chart", { chart, dark, width: element.clientWidth });
	// As an image, an SVG can neither run a script nor load anything.
	const image = h("img", { alt: "", src: URL.createObjectURL(await response.blob()) });
	await image.decode().finally(() => URL.revokeObjectURL(image.src));
	element.append(image);
}

const chat = new Chat({
	...rpc(),
	user: "",
	feedback: false,
	translate: (text) => text,
	copy: (text) => navigator.clipboard.writeText(text),
	drawChart,
	noModel: () =>
		__(
			"No model is connected. To ask your own questions, set OPENAI_BASE_URL, OPENAI_API_KEY and ERP_AI_MODEL, and start again.",
		),
});
chat.mount(document.querySelector("main"));
chat.focus();
