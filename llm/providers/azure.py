"""This is the profile of OpenAI's models on Azure, through its v1 API."""

from llm.errors import ErrorKind
from llm.providers.complaint import Complaint
from llm.providers.openai import OpenAI


class Azure(OpenAI):
    name = "azure"
    title = "Azure OpenAI"
    advice = (
        "The address is https://RESOURCE.openai.azure.com/openai/v1, and the model's name is that "
        "of your deployment. Prices are found only if the deployment is named after its model."
    )
    base_url = None
    api_key_env = "AZURE_OPENAI_API_KEY"
    hosts = ("openai.azure.com", "services.ai.azure.com", "cognitiveservices.azure.com")
    price_table = "azure"
    error_statuses = {"content_filter": 400, "too_many_requests": 429}
    complaints = (
        Complaint(ErrorKind.POLICY, r"code=content_filter\b|ResponsibleAIPolicyViolation"),
    )
