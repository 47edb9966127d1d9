"""How far one person moves a statistic of the data at hand. For the owner's eyes, never for noise."""


class LocalSensitivity(float):
    """A figure that depends on the people in the data, which `hs.laplace` therefore refuses."""
