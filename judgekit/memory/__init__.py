"""The instruments for conversational memory."""
