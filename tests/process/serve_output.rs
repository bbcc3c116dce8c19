//! What becomes of results when stdout or the PGN file fails.
