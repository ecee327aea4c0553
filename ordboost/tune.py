VALUES: dict = {}


def T(name, default):  # type: ignore
    return VALUES.get(name, default)
