"""Where on the site a piece of text can be found."""

import frappe
from frappe.utils.background_jobs import get_redis_conn


def tables_holding(text):
    columns = {}
    for table, column in frappe.db.sql(
        """SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = DATABASE() AND (data_type LIKE '%text' OR data_type = 'varchar')"""
    ):
        columns.setdefault(table, []).append(f"`{column}`")
    frappe.db.commit()
    search = "SELECT 1 FROM `{}` WHERE LOCATE(%s, CONCAT_WS(' ', {})) LIMIT 1"
    return {table for table, names in columns.items() if frappe.db.sql(search.format(table, ", ".join(names)), text)}


def redis_keys_holding(text):
    found = []
    for server in (frappe.cache, get_redis_conn()):
        server.config_set("rdbcompression", "no")
        found += [key for key in server.scan_iter() if text.encode() in (server.dump(key) or b"")]
    return found


def logs_holding(site, text):
    logs = [*site.logs.glob("*.log"), *site.sites.glob("*/logs/*.log")]
    return [path for path in logs if text in path.read_text(errors="replace")]
