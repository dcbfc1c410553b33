import os

from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o", base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"])
