"""Commands and long work: bounded, sandboxed, and with a status that outlasts the process."""
