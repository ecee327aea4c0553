"""Why a model predicts what it does, in terms of the user's own columns. Everything here works on a bare `Model`."""
