"""Problems that the user can fix. The command line prints them without a traceback."""


class CourseError(Exception):
    """The message says what is wrong and what to do about it."""


class OptionError(CourseError, ValueError):
    """An argument outside its range."""


class LabelError(CourseError, ValueError):
    """Labels that cannot be read, or that would give a wrong score."""


class NoLabelsError(LabelError):
    """A folder that holds no label file at all."""


class ModelError(CourseError, ValueError):
    """A name or file that is no usable detector."""


class DownloadError(CourseError, OSError):
    """A file that could not be fetched."""
