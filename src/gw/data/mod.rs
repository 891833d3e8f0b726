//! From strain to the segments and PSDs that a search loads.
