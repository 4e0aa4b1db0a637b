"""An integration's view of the site: HTTP with an API token."""

import frappe
import requests
from frappe.utils.password import set_encrypted_password

from tests.harness.bench import digest
from tests.harness.service import wait_until


class Client:
    def __init__(self, url, user=None):
        """With no user, a guest."""
        self.url, self.user, self.headers = url, user, {"Accept": "application/json"}
        if user:
            # The same for every client of a user, so that a new one does not sign out the others.
            key, secret = digest("key", user), digest("secret", user)
            frappe.db.commit()
            frappe.db.set_value("User", user, {"api_key": key, "api_secret": "*" * len(secret)}, update_modified=False)
            set_encrypted_password("User", user, secret, "api_secret")
            frappe.db.commit()
            self.headers["Authorization"] = f"token {key}:{secret}"

    def request(self, verb, path, **options):
        return requests.request(verb, self.url + path, headers=self.headers, timeout=120, **options)

    def post(self, method, /, **arguments):
        """The raw response. A method with no dot in its name is one of erp_ai.api."""
        path = method if "." in method else f"erp_ai.api.{method}"
        return self.request("POST", f"/api/method/{path}", json=arguments)

    def call(self, method, /, **arguments):
        response = self.post(method, **arguments)
        assert response.ok, f"{method}: {response.status_code} {response.text[-3000:]}"
        return response.json().get("message")

    def finished(self, turn, seconds=60):
        """Poll as a client does, and return the whole turn."""
        return wait_until(lambda: self.call("events", turn=turn)["turn"], "the turn to end", seconds, pause=0.2)

    def ask(self, message, **options):
        return self.finished(self.call("send", message=message, **options)["turn"])
