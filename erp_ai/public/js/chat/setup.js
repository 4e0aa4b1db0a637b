import { button, fill, form, h, submitButton } from "./dom.js";
import { __ } from "./locale.js";

/** Where an address differs for each user, the preset has an example of it. None names a model: providers retire them. */
const PRESETS = [
	{ name: "OpenRouter", url: "https://openrouter.ai/api/v1", key: true },
	{ name: "OpenAI", url: "https://api.openai.com/v1", key: true },
	{
		name: "Azure OpenAI",
		exampleUrl: "https://RESOURCE.openai.azure.com/openai/v1",
		exampleModel: "DEPLOYMENT",
		key: true,
	},
	{ name: "Anthropic", url: "https://api.anthropic.com/v1", key: true },
	{ name: "Google Gemini", url: "https://generativelanguage.googleapis.com/v1beta/openai", key: true },
	{ name: "DeepSeek", url: "https://api.deepseek.com/v1", key: true },
	{ name: "Groq", url: "https://api.groq.com/openai/v1", key: true },
	{ name: "Ollama", url: "http://localhost:11434/v1" },
	{ name: "vLLM", exampleUrl: "http://HOST:8000/v1" },
	{ name: "Other", exampleUrl: "https://HOST/v1" },
];

/** Tries a model and saves it if it answers; then calls `connected` with the server's verdict. */
export function setupForm(host, connected) {
	const provider = h(
		"select",
		{ onchange: preset },
		PRESETS.map(({ name }) => h("option", {}, __(name))),
	);
	const url = h("input", { type: "url", required: true, dir: "ltr", oninput: clearModelList });
	const model = h("input", { type: "text", dir: "ltr", spellcheck: "false", oninput: filterModelList });
	const key = h("input", { type: "password", autocomplete: "new-password", dir: "ltr" });
	const modelList = h("select", { size: 6, dir: "ltr", onchange: () => (model.value = modelList.value) });
	const field = (label, input) => h("label", {}, h("span", {}, label), input);
	const modelListField = field(__("Choose one"), modelList);
	const problem = h("div", { role: "alert" });
	const listButton = button(__("List models"), listModels);
	const connect = submitButton(__("Test and save"));
	let modelNames = [];

	function preset() {
		const chosen = PRESETS[provider.selectedIndex];
		Object.assign(url, { value: chosen.url ?? "", placeholder: chosen.exampleUrl ?? "" });
		Object.assign(model, { value: "", placeholder: chosen.exampleModel ?? __("Type a name, or press List models") });
		// One provider's key must not be sent to the next.
		Object.assign(key, { value: "", required: Boolean(chosen.key), placeholder: chosen.key ? "" : __("Optional") });
		clearModelList();
	}

	function clearModelList() {
		modelNames = [];
		modelListField.hidden = true;
		fill(problem);
	}

	function filterModelList() {
		const searchText = model.value.trim().toLowerCase();
		const matches = modelNames.filter((name) => name.toLowerCase().includes(searchText));
		fill(
			modelList,
			(matches.length ? matches : modelNames).map((name) => h("option", {}, name)),
		);
	}

	/** Call the RPC `method` with the form's address and key. Resolves to its reply, or to null after showing an error. */
	async function callProvider(method, values, pressedButton, progressLabel) {
		const label = pressedButton.textContent;
		const controls = [provider, listButton, connect];
		fill(problem);
		fill(pressedButton, progressLabel);
		controls.forEach((control) => (control.disabled = true));
		const request = { base_url: url.value.trim(), api_key: key.value.trim(), ...values };
		const outcome = await host.call(method, request).catch((error) => error);
		fill(pressedButton, label);
		controls.forEach((control) => (control.disabled = false));
		if (outcome.ok) return outcome;
		fill(problem, h("p", { class: "erp-ai-failure" }, outcome.message));
		return null;
	}

	/** Runs only on a button press, so that a key is never sent to an address that is still to be edited. */
	async function listModels() {
		if (!url.form.reportValidity()) return;
		const requestedUrl = url.value;
		const outcome = await callProvider("list_models", {}, listButton, __("Loading…"));
		if (!outcome || url.value !== requestedUrl) return;
		modelNames = outcome.models;
		filterModelList();
		modelListField.hidden = false;
		modelList.focus();
	}

	async function submit() {
		if (!model.value.trim()) return listModels();
		const outcome = await callProvider("setup", { model: model.value.trim() }, connect, __("Testing…"));
		if (outcome) connected(outcome.message);
	}

	preset();
	return form(
		{ class: "erp-ai-card erp-ai-setup" },
		{ submit },
		h("h4", {}, __("Connect a model")),
		field(__("Provider"), provider),
		field(__("API key"), key),
		field(__("Address"), url),
		field(__("Model"), model),
		modelListField,
		h("p", { class: "erp-ai-hint" }, __("Questions, and the data read to answer them, are sent to this provider.")),
		problem,
		h(
			"div",
			{ class: "erp-ai-buttons" },
			h("a", { href: host.settingsUrl }, __("All settings")),
			listButton,
			connect,
		),
	);
}
