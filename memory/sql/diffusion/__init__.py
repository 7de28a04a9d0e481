"""A small masked-diffusion model that suggests what a damaged query said."""
