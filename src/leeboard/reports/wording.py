from leeboard.wording import clip, count, listed, moment

__all__ = ["clip", "count", "listed", "moment"]
