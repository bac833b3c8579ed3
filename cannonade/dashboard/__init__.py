"""The Streamlit dashboard: thin views over the layers below."""
