import { fill, iconButton } from "./dom.js";
import { feedback } from "./feedback.js";
import { icon } from "./icons.js";
import { __ } from "./locale.js";
import { save } from "./saved/save.js";

const CONFIRMATION_MS = 1500;

/** The buttons under a reply. Each takes the chat, the turn and a `footer` to open a form in, and gives elements or false. */
const ACTIONS = [copy, save, feedback, retry];

export function actions(chat, turn, footer) {
	return ACTIONS.flatMap((action) => action(chat, turn, footer));
}

function copy(chat, { ending }) {
	if (ending.type !== "answer") return false;
	const element = iconButton("copy", __("Copy answer"), async () => {
		// A chart's data means nothing in an email, and its table follows it.
		const text = ending.markdown.replace(/^(`{3,})chart\n[^]*?^\1\n*/gm, "");
		if (!(await chat.attempt(() => chat.host.copy(text)))) return;
		chat.announce(__("Copied"));
		fill(element, icon("tick"));
		setTimeout(() => fill(element, icon("copy")), CONFIRMATION_MS);
	});
	return element;
}

/** Only on the last turn, since it drops whatever follows. */
function retry(chat, turn) {
	return iconButton("retry", __("Try again"), () => chat.send(turn.request, turn), { "data-last": true });
}
