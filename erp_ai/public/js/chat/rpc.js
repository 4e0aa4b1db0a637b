import { __ } from "./locale.js";

const STATUS = { unauthorized: 401, forbidden: 403, tooLarge: 413, tooManyRequests: 429, serverError: 500 };

/** The server has refused the request, and would refuse it again. */
export class Refusal extends Error {}

/** The request can succeed once the user has signed in again. */
export class SessionError extends Error {}

/** Only ERP AI sets the reply's `message`. Whatever else Frappe or a proxy says is written for developers. */
function createError(status, reply) {
	const reason = typeof reply?.message === "string" && __(reply.message);
	if (status >= STATUS.serverError) return new Error(reason || __("The server had a problem. Try again in a moment."));
	if (status === STATUS.tooLarge) return new Refusal(__("That is too much text to send. Shorten it."));
	if (status === STATUS.tooManyRequests) return new Error(reason || __("The server is busy. Try again in a moment."));
	if (reason) return new Refusal(reason);
	if ([STATUS.unauthorized, STATUS.forbidden].includes(status) || reply?.exc_type === "CSRFTokenError") {
		return new SessionError(__("Your session has ended. Reload the page to sign in again."));
	}
	return new Error(__("The server refused the request. Reload the page and try again."));
}

function throwConnectionError() {
	throw new Error(__("The server cannot be reached. Check your connection and try again."));
}

/** POST `body` as JSON. Every error that this throws has a message for the user. */
export async function post(url, body, { headers = {} } = {}) {
	const request = { method: "POST", body: JSON.stringify(body) };
	request.headers = { "Content-Type": "application/json", Accept: "application/json", ...headers };
	const response = await fetch(url, request).catch(throwConnectionError);
	if (response.ok) return response;
	throw createError(response.status, await response.json().catch(() => null));
}

/** The methods of docs/api.md, as a host offers them. */
export function rpc(options) {
	const send = (method, body = {}) => post(`/api/method/erp_ai.api.${method}`, body, options);
	return {
		// The body can be truncated, or be a proxy's own page.
		call: async (method, body) => (await (await send(method, body)).json().catch(throwConnectionError)).message,
		file: async (method, body) => (await send(method, body)).blob().catch(throwConnectionError),
	};
}
