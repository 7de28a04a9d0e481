"""The room that is left in a part of a prompt, which is filled greedily."""

from collections.abc import Callable


class Room:
    """A budget for texts, which are offered to it in order of priority.

    To skip the texts that do not fit, filter by `take`. To stop at the first, use `takewhile`.
    """

    def __init__(self, size: float, measure: Callable[[str], int]) -> None:
        """`measure` gives the size of a text, which is usually its tokens."""
        self.left = size
        self._measure = measure

    def take(self, *texts: str, gap: int = 1) -> bool:
        """Use room for all of the texts if they fit, and say whether they did.

        `gap` is the size of what separates each from the next, by default a line break.
        """
        if fits := self.size_of(*texts, gap=gap) <= self.left:
            self.reserve(*texts, gap=gap)
        return fits

    def reserve(self, *texts: str, gap: int = 1) -> None:
        """Use room for texts that are sent whether or not they fit."""
        self.left -= self.size_of(*texts, gap=gap)

    def size_of(self, *texts: str, gap: int = 1) -> int:
        return sum(self._measure(text) + gap for text in texts)
