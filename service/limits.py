"""How much one request may hold, and how many a worker takes at once. docs/api.md states each figure."""

MIB = 1 << 20

ITEM_BYTES = MIB  # a lone item is parsed on the event loop, so it is kept small
BODY_BYTES = 16 * MIB  # 10,000 items of 1.6 kB each, or a spreadsheet of some 100,000 rows
BODY_SECONDS = 60  # a stalled upload would otherwise keep its place for ever
BATCH_ITEMS = 10_000
DETAILED_ITEMS = 1_000  # comparables and explanations cost about fifty times what a range does
COMPARABLES = 20
SUGGESTIONS = 200
WAITING_ITEMS = 1_024  # lone items in one turn of the event loop
OPEN_REQUESTS = 32  # of any other kind; under the thread pool's 40, so that none waits for a thread
