import os

from google.adk.integrations.openai import OpenAILlm

model = OpenAILlm(model="gpt-4o", base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"])
