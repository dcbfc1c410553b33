import os

from langchain_openai import ChatOpenAI
from pydantic import SecretStr

model = ChatOpenAI(model="gpt-4o", base_url=os.environ["MODEL_URL"], api_key=SecretStr(os.environ["MODEL_KEY"]))
