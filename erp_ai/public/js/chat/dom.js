import { icon } from "./icons.js";

/**
 * An element. Children that are strings become text, and false or empty ones are left out.
 * `onclick` and the like are listeners; everything else is an attribute.
 */
export function h(tag, attributes = {}, ...children) {
	const element = document.createElement(tag);
	for (const [name, value] of Object.entries(attributes)) {
		if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
		else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
	}
	return fill(element, ...children);
}

export function fill(element, ...children) {
	element.replaceChildren(...children.flat().filter(Boolean));
	return element;
}

/** The one way in for markup, and only for what `erp_ai.render` wrote. */
export function rendered(html) {
	const template = document.createElement("template");
	template.innerHTML = html; // eslint-disable-line no-restricted-syntax
	return template.content;
}

export function button(label, onclick, attributes = {}) {
	return h("button", { type: "button", class: "erp-ai-button", onclick, ...attributes }, label);
}

export function submitButton(label) {
	return h("button", { type: "submit", class: "erp-ai-button erp-ai-primary" }, label);
}

export function iconButton(name, label, onclick, attributes = {}) {
	return button(icon(name), onclick, {
		class: "erp-ai-icon-button",
		title: label,
		"aria-label": label,
		...attributes,
	});
}

export function press(element, pressed) {
	element.setAttribute("aria-pressed", String(pressed));
}

/** A form that calls `submit` in place of loading a page, and `cancel` on Escape. */
export function form(attributes, { submit, cancel }, ...children) {
	const onsubmit = (event) => {
		event.preventDefault();
		submit();
	};
	const onkeydown = (event) => {
		if (event.key === "Escape" && cancel) {
			event.stopPropagation();
			cancel();
		}
	};
	return h("form", { ...attributes, onsubmit, onkeydown }, ...children);
}

/** Enter sends and Shift+Enter breaks the line, except for the Enter that accepts an input method's suggestion. */
export function messageBox(attributes) {
	const onkeydown = (event) => {
		if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
			event.preventDefault();
			event.target.form.requestSubmit();
		}
	};
	return h("textarea", { dir: "auto", onkeydown, ...attributes });
}
