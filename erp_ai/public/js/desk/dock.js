import { h, iconButton } from "../chat/dom.js";
import { __ } from "../chat/locale.js";

const PAGE = "erp-ai";
const WIDTH_KEY = "erp_ai:width";
const WIDTH_PX = { least: 320, usual: 420, step: 24, leftForDesk: 440, roomyDesk: 992 };
const PHONE = matchMedia("(max-width: 767px)");

function stopDeskShortcut(event) {
	const shortcut = frappe.ui.keys.get_key(event);
	if (shortcut !== frappe.erp_ai.shortcut) event.stopPropagation();
	if (shortcut === "ctrl+s") event.preventDefault(); // or the browser would offer to save the page
}

/** The desk creates a document from pasted JSON. */
function stopDeskPaste(event) {
	event.stopPropagation();
}

/** Keep keys and pastes within `element` from the desk, which would apply them to the form or list behind the chat. */
function isolateFromDesk(element) {
	element.tabIndex = -1; // a click on plain text then keeps the focus inside
	element.addEventListener("keydown", stopDeskShortcut);
	element.addEventListener("paste", stopDeskPaste);
}

/** Puts the one chat in the sidebar, or on its own page while that is shown. */
export class Dock {
	constructor(chat, openKey) {
		Object.assign(this, { chat, openKey, open: false, page: null });
		this.handle = this.resizeHandle();
		this.buttons = [
			iconButton("expand", __("Open as a page"), () => frappe.set_route(PAGE), { "data-desktop": true }),
			iconButton("close", __("Close"), () => this.toggle()),
		];
		const onkeydown = (event) => event.key === "Escape" && !event.isComposing && this.toggle();
		// The desk follows links itself. On a phone the sidebar would hide where they lead.
		const onclick = (event) => PHONE.matches && event.target.closest("a") && this.toggle();
		const attributes = { class: "erp-ai-sidebar", "aria-label": __("ERP AI"), hidden: true, onkeydown, onclick };
		this.sidebar = document.body.appendChild(h("aside", attributes, this.handle));
		isolateFromDesk(this.sidebar);
		this.resize(Number(localStorage.getItem(WIDTH_KEY)) || WIDTH_PX.usual);
		addEventListener("resize", () => this.resize(this.wanted));
	}

	toggle() {
		if (this.page) return this.chat.focus();
		if (!this.open) this.opener = document.activeElement;
		this.open = !this.open;
		localStorage.setItem(this.openKey, this.open ? "1" : "");
		this.place();
		(this.open ? this.chat : this.opener)?.focus();
	}

	/** As the user left it, without taking the focus from the desk. */
	reopen() {
		this.open = !PHONE.matches;
		this.place();
	}

	/** `element` is the page's body, or null when the user leaves the page. */
	showPage(element) {
		this.page = element;
		if (element) isolateFromDesk(element);
		this.place();
		if (element && !PHONE.matches) this.chat.focus();
		if (element) this.follow(...frappe.get_route().slice(1));
	}

	/** Notifications and emails link to `erp-ai/<conversation>`, `erp-ai/saved` and `erp-ai/saved/<id>`. */
	follow(target, saved) {
		if (!target) return;
		// Or a reload would come back to it, whatever the user had gone on to.
		history.replaceState(null, "", frappe.router.make_url([PAGE]));
		if (target === "saved") this.chat.showSaved(saved);
		else this.chat.open(target);
	}

	place() {
		const docked = this.open && !this.page;
		this.sidebar.hidden = !docked;
		document.documentElement.classList.toggle("erp-ai-docked", docked);
		$(".erp-ai-opener").attr("aria-expanded", docked);
		if (this.page) {
			this.page.style.setProperty("--top", `${this.page.getBoundingClientRect().top + scrollY}px`);
			this.chat.mount(this.page);
		} else this.chat.mount(this.sidebar, this.buttons);
		dispatchEvent(new Event("resize")); // lists, grids and reports measure themselves
	}

	resize(wanted) {
		const most = Math.max(WIDTH_PX.least, innerWidth - WIDTH_PX.leftForDesk);
		Object.assign(this, { wanted, width: Math.round(Math.min(Math.max(wanted, WIDTH_PX.least), most)) });
		document.documentElement.style.setProperty("--erp-ai-width", `${this.width}px`);
		document.documentElement.classList.toggle("erp-ai-cramped", innerWidth - this.width < WIDTH_PX.roomyDesk);
		Object.assign(this.handle, { ariaValueMin: WIDTH_PX.least, ariaValueMax: most, ariaValueNow: this.width });
	}

	resizeHandle() {
		const rtl = document.dir === "rtl";
		const keep = () => {
			localStorage.setItem(WIDTH_KEY, (this.wanted = this.width));
			dispatchEvent(new Event("resize"));
		};
		return h("div", {
			class: "erp-ai-handle",
			role: "separator",
			tabindex: 0,
			"aria-orientation": "vertical",
			"aria-label": __("Sidebar width"),
			onpointerdown: (event) => {
				event.preventDefault();
				this.handle.setPointerCapture(event.pointerId);
			},
			onpointermove: ({ pointerId, clientX }) => {
				if (!this.handle.hasPointerCapture(pointerId)) return;
				const { left, right } = this.sidebar.getBoundingClientRect();
				this.resize(rtl ? clientX - left : right - clientX);
			},
			onlostpointercapture: keep,
			onkeydown: ({ key }) => {
				const direction = { ArrowLeft: 1, ArrowRight: -1 }[key];
				if (!direction) return;
				this.resize(this.width + direction * (rtl ? -1 : 1) * WIDTH_PX.step);
				keep();
			},
		});
	}
}
