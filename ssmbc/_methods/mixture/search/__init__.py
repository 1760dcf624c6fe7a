"""How components are proposed and kept."""
