import os

from crewai import LLM

model = LLM(model="openai/gpt-4o", base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"])
