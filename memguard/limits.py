"""Upper bounds on input, set well above real use. docs/memories.md lists them."""

TEXT_CHARACTERS = 100_000
REQUEST_CHARACTERS = 20_000
CALL_CHARACTERS = 250_000
WHOLE_CALL_CHARACTERS = 2_000
"""Of a longer call, the models read and the record keeps an excerpt."""
NAME_CHARACTERS = 512
LABEL_ITEMS = 200
BATCH_RECORDS = 250_000
METADATA_DEPTH = 16
METADATA_CHARACTERS = 100_000
EVIDENCE_ITEMS = 1_000
POLICY_BYTES = 1_000_000
