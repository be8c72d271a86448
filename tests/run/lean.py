"""The cheapest run with real clients: an Executor and a Validator, and nobody else unless one is needed."""

CLEAR = "# Acceptance criteria\n\n- The file is there."


def lean_shop(scripted, folder, client="claude", **options):
    """Return a lean shop, and the id of the Story that its next run takes."""
    shop = scripted.shop(folder, client, supervision="lean", **options)
    id = shop.add_story(body=CLEAR)
    shop.spare_the_explorer()
    return shop, id
