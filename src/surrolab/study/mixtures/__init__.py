"""Müller's study: mixtures of surrogates, weighted by Dempster-Shafer theory."""
