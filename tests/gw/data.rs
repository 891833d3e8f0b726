//! Conditioning, segments and PSDs.
