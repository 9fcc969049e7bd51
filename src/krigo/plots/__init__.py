"""Pictures of results, as pyplot figures. Nothing here shows one or changes global settings."""
