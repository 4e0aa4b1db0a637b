"""Ways to deliver, return and credit a sale.

Each function posts one on a `Trade`, and returns the expected (sales, cost, sales with unknown cost) of each invoice
in posting order.
"""

from tests.site.trade_documents import create_item, submit_delivery, submit_invoice, submit_mapped, submit_return


def submit_delivered_sale(trade):
    """Return the Delivery Note and the Sales Invoice of 5 units that cost 10 each."""
    trade.receive_stock((5, 10))
    delivery = trade.submit_sale("Delivery Note", 5)
    return delivery, submit_invoice(delivery)


def post_stale_draft(trade):
    trade.receive_stock((5, 10), (20, 50))
    draft = trade.build_sale("Sales Invoice", 5, update_stock=1).insert()
    trade.submit_sale("Sales Invoice", 5, update_stock=1)
    draft.submit()
    return [(500, 250, 0), (500, 50, 0)]


def post_part_invoices_of_one_delivery_in_boxes(trade):
    trade.receive_stock((5, 10), (20, 11))
    delivery = trade.submit_sale("Delivery Note", 3, {"uom": "Box", "conversion_factor": 5})
    submit_invoice(delivery, 1)
    submit_invoice(delivery, 2)
    return [(100, 53.33, 0), (200, 106.67, 0)]


def post_part_deliveries_after_the_invoice(trade):
    trade.receive_stock((2, 10), (20, 20))
    invoice = trade.submit_sale("Sales Invoice", 10)
    submit_delivery(invoice, 2)
    submit_delivery(invoice, 4)
    return [(600, 100, 400)]


def post_part_deliveries_and_part_invoices_from_the_order(trade):
    trade.receive_stock((4, 10), (20, 20))
    order = trade.submit_sale("Sales Order", 12)
    submit_delivery(order, 4)
    submit_delivery(order, 6)
    submit_invoice(order, 5)
    submit_invoice(order, 7)
    return [(500, 60, 0), (500, 100, 200)]


def post_invoice_of_the_second_delivery_and_of_the_order(trade):
    trade.receive_stock((4, 10), (20, 20))
    order = trade.submit_sale("Sales Order", 10)
    submit_delivery(order, 4)
    submit_invoice(submit_delivery(order, 6))
    submit_invoice(order, 4)
    return [(600, 120, 0), (400, 40, 0)]


def post_deposit_invoice_for_every_unit(trade):
    trade.receive_stock((20, 10))
    order = trade.submit_sale("Sales Order", 10)
    submit_invoice(order, 10, rate=30)
    submit_delivery(order)
    submit_invoice(order, 7)
    return [(300, 30, 0), (700, 70, 0)]


def post_cancelled_delivery(trade):
    trade.receive_stock((10, 10))
    submit_delivery(trade.submit_sale("Sales Invoice", 3)).cancel()
    return [(0, 0, 300)]


def post_bundle_from_the_order(trade):
    other_item = create_item()
    trade.receive_stock((20, 15))
    trade.receive_stock((20, 2), item_code=other_item)
    bundle = {"item_code": trade.create_bundle((trade.item_code, 3), (other_item, 1))}
    order = trade.submit_sale("Sales Order", 3, bundle)
    submit_delivery(order)
    submit_invoice(order)
    submit_return(trade.submit_sale("Sales Invoice", 2, bundle, update_stock=1), 1)
    trade.submit_sale("Sales Invoice", 1, bundle)
    return [(300, 141, 0), (200, 94, 0), (-100, -47, 0), (0, 0, 100)]


def post_credits_with_and_without_stock(trade):
    trade.receive_stock((20, 10))
    invoice = trade.submit_sale("Sales Invoice", 10, update_stock=1)
    submit_return(invoice, 2)
    submit_return(invoice, 3, update_stock=0)
    trade.submit_sale("Sales Invoice", 10, {"rate": 5}, is_debit_note=1, return_against=invoice.name)
    trade.submit_sale("Sales Invoice", -1, is_return=1)
    trade.submit_sale("Sales Invoice", -1, {"incoming_rate": 10}, is_return=1, update_stock=1)
    return [(1000, 100, 0), (-200, -20, 0), (-300, 0, 0), (50, 0, 0), (-100, 0, 0), (-100, -10, 0)]


def post_return_deliveries_with_credit_notes(trade):
    trade.receive_stock((20, 10))
    delivery = trade.submit_sale("Delivery Note", 10)
    invoice = submit_invoice(delivery)
    submit_return(invoice, 4, rate=5)
    submit_return(delivery, 2)
    submit_return(invoice, 2)
    submit_invoice(submit_return(delivery, 1))
    return [(1000, 100, 0), (-20, 0, 0), (-200, -20, 0), (-100, -10, 0)]


def post_return_delivery_before_the_invoice(trade):
    trade.receive_stock((20, 10))
    delivery = trade.submit_sale("Delivery Note", 10)
    submit_return(delivery, 2)
    submit_return(submit_invoice(delivery, 8), 2)
    return [(800, 80, 0), (-200, 0, 0)]


def post_return_delivery_without_a_credit_note(trade):
    trade.receive_stock((20, 10))
    submit_return(submit_delivery(trade.submit_sale("Sales Invoice", 10)), 2)
    return [(800, 80, 200)]


def post_two_returns_and_one_credit_less_a_fee(trade):
    delivery, invoice = submit_delivered_sale(trade)
    submit_return(delivery, 1)
    submit_return(delivery, 1)
    submit_return(invoice, 2, rate=85)
    return [(500, 50, 0), (-170, -20, 0)]


def post_one_return_credited_in_parts_less_a_fee(trade):
    delivery, invoice = submit_delivered_sale(trade)
    submit_return(delivery, 4)
    submit_return(invoice, 1, rate=85)
    submit_return(invoice, 2, rate=85)
    return [(400, 40, 100), (-85, -10, 0), (-170, -20, 0)]


def post_return_before_the_invoice_credited_less_a_fee(trade):
    trade.receive_stock((20, 10))
    order = trade.submit_sale("Sales Order", 5)
    submit_return(submit_delivery(order), 2)
    submit_return(submit_invoice(order, 5), 2, rate=85)
    return [(500, 50, 0), (-170, -20, 0)]


def post_price_reduction_and_an_uncredited_return(trade):
    delivery, invoice = submit_delivered_sale(trade)
    submit_return(delivery, 1)
    submit_return(invoice, 5, rate=10)
    return [(400, 40, 100), (-40, 0, -10)]


def post_return_and_an_unlinked_credit(trade):
    delivery, _ = submit_delivered_sale(trade)
    submit_return(delivery, 2)
    trade.submit_sale("Sales Invoice", -2, is_return=1)
    return [(500, 50, 0), (-200, -20, 0)]


def post_returns_of_two_sales_and_one_unlinked_credit(trade):
    for _ in range(2):
        submit_return(submit_delivered_sale(trade)[0], 1)
    trade.submit_sale("Sales Invoice", -2, {"rate": 85}, is_return=1)
    return [(500, 50, 0), (500, 50, 0), (-170, -20, 0)]


def post_unlinked_returns_with_linked_and_unlinked_credits(trade):
    delivery, invoice = submit_delivered_sale(trade)
    trade.submit_sale("Delivery Note", -3, {"incoming_rate": 10}, is_return=1, return_against=delivery.name)
    submit_return(invoice, 2)
    trade.submit_sale("Sales Invoice", -1, is_return=1)
    return [(500, 50, 0), (-200, -20, 0), (-100, -10, 0)]


def post_unlinked_credit_and_a_return_that_was_never_invoiced(trade):
    trade.receive_stock((20, 10))
    delivery = trade.submit_sale("Delivery Note", 10)
    submit_return(delivery, 2)
    submit_invoice(delivery, 8)
    trade.submit_sale("Sales Invoice", -2, is_return=1)
    return [(800, 80, 0), (-200, 0, 0)]


def post_return_and_replacement(trade):
    trade.receive_stock((10, 10), (5, 30))
    order = trade.submit_sale("Sales Order", 10)
    delivery = submit_delivery(order)
    submit_invoice(delivery)
    submit_return(delivery, 2)
    submit_delivery(order, 2)
    return [(1000, 140, 0)]


def post_credit_of_the_undelivered_part(trade):
    trade.receive_stock((20, 10))
    invoice = trade.submit_sale("Sales Invoice", 10)
    submit_delivery(invoice, 6)
    submit_return(invoice, 4)
    return [(600, 60, 400), (0, 0, -400)]


def post_discount_on_a_partly_delivered_invoice(trade):
    trade.receive_stock((20, 10))
    invoice = trade.submit_sale("Sales Invoice", 10)
    submit_delivery(invoice, 6)
    submit_return(invoice, 10, rate=5)
    return [(600, 60, 400), (-30, 0, -20)]


def post_invoice_credited_and_issued_again(trade):
    trade.receive_stock((20, 10))
    order = trade.submit_sale("Sales Order", 10)
    submit_delivery(order)
    submit_return(submit_invoice(order), 10, update_billed_amount_in_sales_order=1)
    submit_invoice(order)
    return [(0, 0, 1000), (0, 0, -1000), (1000, 100, 0)]


def post_service(trade):
    submit_invoice(trade.submit_sale("Sales Order", 2, {"item_code": create_item(is_stock_item=0)}))
    return [(200, 0, 0)]


def post_drop_shipment_billed_in_part(trade):
    order, purchase_order = trade.order_drop_shipment(5)
    submit_mapped(purchase_order, "make_purchase_invoice", 3)
    submit_invoice(order)
    return [(300, 210, 200)]


def post_drop_shipment_not_billed(trade):
    submit_invoice(trade.order_drop_shipment(5)[0])
    return [(0, 0, 500)]


def post_drop_shipment_with_debit_notes(trade):
    order, purchase_order = trade.order_drop_shipment(5)
    bill = submit_mapped(purchase_order, "make_purchase_invoice")
    invoice = submit_invoice(order)
    submit_mapped(bill, "make_debit_note", -3, rate=4)
    submit_mapped(bill, "make_debit_note", -1)
    submit_return(invoice, 1)
    return [(500, 338, 0), (-100, -70, 0)]


def post_drop_shipment_of_a_bundle(trade):
    other_item = create_item()
    bundle = trade.create_bundle((trade.item_code, 3), (other_item, 1))
    order, purchase_order = trade.order_drop_shipment(2, bundle)
    submit_mapped(purchase_order, "make_purchase_invoice")
    submit_invoice(order)
    return [(200, 560, 0)]


SCENARIOS = {name.removeprefix("post_"): value for name, value in globals().items() if name.startswith("post_")}
