"""The one door for every call: ledger, journal, retries and concurrency."""
