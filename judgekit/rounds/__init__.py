"""Human annotation rounds: sampling, assignment, Label Studio, spreadsheets and adjudication."""
