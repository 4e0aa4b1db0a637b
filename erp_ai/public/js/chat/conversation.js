import { Feed } from "./feed.js";
import { __ } from "./locale.js";
import { Refusal, SessionError } from "./rpc.js";

/**
 * The open conversation, with no DOM. Turns are those of docs/api.md; one that is running also has `status`, `draft`
 * and `offline` (a message). Emits `turns` when the list changes, and `progress` or `finished` with a turn.
 */
export class Conversation extends EventTarget {
	constructor(host) {
		super();
		Object.assign(this, { host, id: null, turns: [], visit: 0 });
		this.storageKey = `erp_ai:conversation:${host.user}`;
		this.tabs = new BroadcastChannel(this.storageKey);
		this.tabs.onmessage = ({ data }) => data === this.id && this.reload();
		host.listen?.((event) => this.feed?.push(event));
	}

	get running() {
		return this.turns.find((turn) => turn.state !== "done");
	}

	/** The ids of the turns to hide: those whose replacement is running or has succeeded. */
	get replacedIds() {
		return new Set(this.turns.flatMap((turn) => (turn.ending?.type === "error" ? [] : (turn.replaces ?? []))));
	}

	/** The turn whose clarifying question the next message answers, if any. */
	get awaitingReply() {
		const turn = this.turns.findLast(({ ending, replaces }) => !(ending?.type === "error" && replaces?.length));
		return turn?.ending?.type === "question" ? turn : undefined;
	}

	on(name, listener) {
		this.addEventListener(name, (event) => listener(event.detail));
	}

	emit(name, detail) {
		this.dispatchEvent(new CustomEvent(name, { detail }));
	}

	/** A reloaded tab goes back to its own conversation, and a new tab to the one last used. */
	async resume() {
		if (this.visit > 0) return; // the user was quicker
		const id = sessionStorage.getItem(this.storageKey) ?? localStorage.getItem(this.storageKey);
		await this.open(id || null).catch((error) => {
			if (!(error instanceof Refusal)) throw error;
			return this.open(null);
		});
	}

	/** Null starts a new one. */
	async open(id) {
		const visit = ++this.visit;
		const turns = id ? await this.host.call("conversation", { conversation: id }) : [];
		if (visit !== this.visit) return;
		this.remember(id);
		this.showStored(turns);
	}

	/** The server has deleted the turns that a finished replacement made obsolete. Unlike `open`, this cancels nothing. */
	async dropObsoleteTurns() {
		const { id, turns: shownTurns } = this;
		const turns = await this.host.call("conversation", { conversation: id }).catch(() => null);
		if (turns && shownTurns === this.turns) this.showStored(turns);
	}

	showStored(turns) {
		// Finished turns keep their objects, and so their views: a sorted table, a half-written comment.
		const finished = new Map(this.turns.filter((turn) => turn.ending).map((turn) => [turn.id, turn]));
		this.show(turns.map((turn) => finished.get(turn.id) ?? turn));
	}

	reload() {
		if (!this.sending) this.open(this.id).catch((error) => error instanceof Refusal && this.open(null));
	}

	/** The question shows at once, and is taken back if the server does not accept it. */
	async send(request, replaced) {
		const before = this.turns;
		const replacedTurns = replaced ? before.slice(before.indexOf(replaced)) : [];
		const inheritedIds = (replaced === before.at(-1) && replaced?.replaces) || [];
		const replaces = [...inheritedIds, ...replacedTurns.map(({ id }) => id)];
		const turn = { request, state: "queued", steps: [], replaces };
		const visit = ++this.visit;
		this.show([...before, turn]);
		try {
			const { message, page, check, background, saved } = request;
			const place = { conversation: this.id, replace: replaced?.id };
			this.sending = this.post({ message, page, check, background, saved, ...place });
			const sent = await this.sending;
			Object.assign(turn, { id: sent.turn, conversation: sent.conversation });
			this.tabs.postMessage(sent.conversation);
		} catch (error) {
			if (visit === this.visit) this.show(before);
			throw error;
		} finally {
			this.sending = null;
		}
		if (visit !== this.visit) return;
		this.remember(turn.conversation);
		this.show(this.turns);
	}

	/** The same question sent again after a lost reply has the same key, so it is not asked twice. */
	async post(body) {
		const text = JSON.stringify(body);
		if (this.unconfirmed?.text !== text) {
			this.unconfirmed = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
		}
		const sent = await this.host.call("send", { ...body, key: this.unconfirmed.key });
		this.unconfirmed = null;
		return sent;
	}

	async stop() {
		const turn = this.running;
		await this.sending;
		await this.host.call("cancel", { turn: turn.id });
		this.feed?.poll();
	}

	async delete(id) {
		await this.host.call("delete", { conversation: id });
		this.tabs.postMessage(id);
		if (id === this.id) await this.open(null);
	}

	remember(id) {
		this.id = id;
		for (const storage of [sessionStorage, localStorage]) storage.setItem(this.storageKey, id ?? "");
	}

	show(turns) {
		this.turns = turns;
		this.feed?.close();
		this.feed = this.running?.id ? this.follow(this.running) : null;
		this.emit("turns");
	}

	follow(turn) {
		turn.steps = []; // the events bring them again
		const change = (name, changes) => this.emit(name, Object.assign(turn, changes));
		return new Feed(this.host, turn.id, {
			unhurried: () => turn.request.background,
			event: (event) => change("progress", progress(turn, event)),
			offline: (error) => {
				const offline = error && describeOutage(error);
				if (offline !== turn.offline) change("progress", { offline });
			},
			done: (whole) => {
				change("finished", whole);
				if (whole.replaces.length) this.dropObsoleteTurns();
			},
			refused: ({ message }) => change("finished", { state: "done", ending: { type: "error", message } }),
		});
	}
}

function describeOutage(error) {
	return error instanceof SessionError ? error.message : __("The connection is lost. Trying again…");
}

function progress(turn, event) {
	if (event.background) {
		const request = { ...turn.request, background: true };
		return { request, status: event.text, steps: turn.steps.slice(0, event.steps) };
	}
	if (event.type === "status") return { status: event.text };
	if (event.type === "text") return { status: "", draft: event.html };
	if (event.type === "result") return { status: "", draft: "", steps: [...turn.steps, event] };
	return {};
}
