"""The study of surrogates, comparisons under uncertainty and GP-DEMO (Mlakar, Tušar and Filipič)."""
