import { button, fill, form, h, iconButton, press, submitButton } from "./dom.js";
import { __ } from "./locale.js";

const MAX_COMMENT = 5000;

/** Thumbs. A rating shares the turn, so nothing is sent before the user has been told that. */
export function feedback(chat, turn, footer) {
	if (chat.host.feedback === false || turn.ending.type !== "answer") return false;
	const thumbs = {
		up: iconButton("thumb-up", __("Good answer"), () => choose("up")),
		down: iconButton("thumb-down", __("Bad answer"), () => choose("down")),
	};
	const mark = () => Object.entries(thumbs).forEach(([rating, thumb]) => press(thumb, rating === turn.rating));

	async function save(rating, comment = "") {
		if (!(await chat.attempt(() => chat.host.call("feedback", { turn: turn.id, rating, comment })))) return;
		const outcome = rating ? __("Thank you. Your feedback was sent.") : __("Your feedback was withdrawn.");
		thumbs[rating ?? turn.rating].focus();
		turn.rating = rating;
		mark();
		fill(footer, h("p", { class: "erp-ai-hint" }, outcome));
		chat.announce(outcome);
	}

	function choose(rating) {
		if (rating === turn.rating) return save(null);
		const prompt = rating === "up" ? __("What was good? (optional)") : __("What was wrong? (optional)");
		const comment = h("textarea", {
			rows: 2,
			maxlength: MAX_COMMENT,
			placeholder: prompt,
			"aria-label": prompt,
			dir: "auto",
		});
		const cancel = () => {
			fill(footer);
			thumbs[rating].focus();
		};
		const card = form(
			{ class: "erp-ai-card" },
			{ submit: () => save(rating, comment.value), cancel },
			comment,
			h(
				"p",
				{ class: "erp-ai-hint" },
				__("Sending feedback shares this question and its answer with your admins."),
			),
			h("div", { class: "erp-ai-buttons" }, button(__("Cancel"), cancel), submitButton(__("Send feedback"))),
		);
		fill(footer, card);
		comment.focus();
		card.scrollIntoView({ block: "nearest" });
	}

	mark();
	return Object.values(thumbs);
}
