"""One channel for each kind of controller: how it is commanded, and how it is stopped."""
