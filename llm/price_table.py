"""These functions look up hosted models in the table that the genai-prices package keeps."""

from llm.providers.provider import Provider


def context_window(provider: Provider, model_name: str) -> int | None:
    """Return the size of a hosted model's window in tokens, if the table has it."""
    if provider.price_table is None:
        return None
    from genai_prices.data_snapshot import get_snapshot  # It takes 12 MB, and is seldom needed.

    try:
        _, model = get_snapshot().find_provider_model(model_name, None, provider.price_table, None)
    except LookupError:
        return None
    return model.context_window
