"""Upper bounds on input and on records, set well above real use. docs/memories.md lists them."""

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
WHOLE_NUMBER = 2**63 - 1

# What an audit record keeps.
RECORDED_ALIKE = 10
"""Of rules, of a memory's reasons, and of the values that it repeats."""
RECORDED_STOPS = 50
RECORDED_CHARACTERS = 50_000
RECORDED_NOTE_CHARACTERS = 1_000
RECORDED_DOCUMENT_CHARACTERS = 500_000
