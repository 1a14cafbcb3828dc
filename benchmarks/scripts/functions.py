"""The Python function that every engine calls on each line of the log."""


def section(line: str) -> str:
    """The method and the first folder of the request, such as `get:news`."""
    method, path, _ = line.split('"')[1].split(" ")
    return f"{method.lower()}:{path.split('/')[1]}"


def longer(text: str, by: int) -> int:
    return len(text) + by
