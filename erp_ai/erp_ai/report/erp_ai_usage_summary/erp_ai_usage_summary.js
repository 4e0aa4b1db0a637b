frappe.query_reports["ERP AI Usage Summary"] = {
  filters: [
    {
      fieldname: "group_by",
      label: __("Group By"),
      fieldtype: "Select",
      options: ["Day", "User", "Model", "Total"],
      default: "Day",
    },
    {
      fieldname: "from_date",
      label: __("From Date"),
      fieldtype: "Date",
      default: frappe.datetime.add_days(frappe.datetime.get_today(), -29),
    },
    { fieldname: "to_date", label: __("To Date"), fieldtype: "Date", default: frappe.datetime.get_today() },
    { fieldname: "user", label: __("User"), fieldtype: "Link", options: "User" },
    { fieldname: "model", label: __("Model"), fieldtype: "Data" },
  ],
};
