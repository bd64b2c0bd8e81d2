"""Where each number came from: calls, the files that they used, and what led to them."""
