import { Refusal } from "./rpc.js";

const POLL_MS = 400;
const POLL_BESIDE_REALTIME_MS = 2500;
const POLL_WHILE_OFFLINE_MS = 2000;
const ENDINGS = ["answer", "question", "error"];

/**
 * The events of one turn, in order and once each. Realtime only makes them quicker: polling fills every gap, and it
 * alone brings the finished turn.
 */
export class Feed {
	/** `listener` has `event(event)`, `unhurried()`, `offline(error or undefined)`, `done(turn)` and `refused(error)`. */
	constructor(host, turn, listener) {
		Object.assign(this, { host, turn, listener, seen: 0, pushed: false });
		this.poll();
	}

	push(event) {
		if (event.turn !== this.turn) return;
		this.pushed = true;
		if (event.seq > this.seen + 1 || ENDINGS.includes(event.type)) this.poll();
		else this.take(event);
	}

	take(event) {
		if (event.seq <= this.seen) return;
		this.seen = event.seq;
		this.listener.event(event);
	}

	async poll() {
		clearTimeout(this.timer);
		this.wanted = true;
		if (this.polling || this.closed) return;
		this.polling = true;
		this.wanted = false;
		const wait = await this.fetch();
		this.polling = false;
		if (!this.closed) this.timer = setTimeout(() => this.poll(), this.wanted ? 0 : wait);
	}

	/** Returns how long to wait before the next time. */
	async fetch() {
		const reply = await this.host
			.call("events", { turn: this.turn, after: this.seen })
			.catch((error) => ({ error }));
		if (this.closed) return 0;
		if (reply.done || reply.error instanceof Refusal) {
			this.close();
			if (reply.done) this.listener.done(reply.turn);
			else this.listener.refused(reply.error);
			return 0;
		}
		this.listener.offline(reply.error);
		if (reply.error) return POLL_WHILE_OFFLINE_MS;
		// A socket can look connected and deliver nothing, so it is trusted only while it is ahead of polling.
		if (reply.events.some((event) => event.seq > this.seen)) this.pushed = false;
		reply.events.forEach((event) => this.take(event));
		return this.pushed || this.listener.unhurried() ? POLL_BESIDE_REALTIME_MS : POLL_MS;
	}

	close() {
		this.closed = true;
		clearTimeout(this.timer);
	}
}
