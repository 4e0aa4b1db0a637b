import js from "@eslint/js";
import globals from "globals";

const markup = {
	selector: "MemberExpression[property.name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]",
	message: "Text stays text: build elements with h(), and put the server's HTML through rendered().",
};

export default [
	{ ignores: ["**/dist/"] },
	js.configs.recommended,
	{
		languageOptions: { ecmaVersion: 2022, globals: globals.browser },
		rules: {
			eqeqeq: ["error", "always", { null: "ignore" }],
			"no-eval": "error",
			"no-restricted-syntax": ["error", markup],
			"no-var": "error",
			"prefer-const": "error",
		},
	},
	// The component itself knows nothing of the desk.
	{
		ignores: ["erp_ai/public/js/chat/**", "erp_ai/public/js/standalone.js"],
		languageOptions: { globals: { frappe: "readonly", $: "readonly", __: "readonly" } },
	},
];
