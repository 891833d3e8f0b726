//! xray
