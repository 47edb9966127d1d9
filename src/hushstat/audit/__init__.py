"""Privacy tests that anyone can run. They use made-up people, and touch no ledger or device state."""
