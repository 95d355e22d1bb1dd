"""Fine-tune a text classifier with Trainer and LoRA, without the rows that corrupt it.

    python examples/pretrained/lora.py reviews.csv [MODEL]

The file has the columns `text` and `label`. This needs transformers, datasets, peft and accelerate.
"""

import sys
from tempfile import TemporaryDirectory

import pandas as pd
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

import sever


def harden(texts, labels, name="distilbert/distilbert-base-uncased", epochs=4):
    codes, classes = pd.factorize(pd.Series(labels), sort=True)
    tokenizer = AutoTokenizer.from_pretrained(name)
    dataset = Dataset.from_dict({**tokenizer(list(texts), truncation=True), "label": codes})

    def train(rows):
        set_seed(0)
        model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes))
        model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", target_modules="all-linear"))
        with TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder, learning_rate=2e-3, num_train_epochs=epochs, save_strategy="no"
            )
            Trainer(model, settings, train_dataset=rows, processing_class=tokenizer).train()
        return model

    return sever.torch.fit(train, dataset, random_state=0)


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    result = harden(table["text"], table["label"], *sys.argv[2:])
    print(result.audit(table[["text"]]))
