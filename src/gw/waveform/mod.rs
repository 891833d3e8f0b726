//! Templates, from masses and spins.
