"""The command ``ssmbc``. Only ``actions`` and what it imports load the library, so that ``--help`` is quick."""
