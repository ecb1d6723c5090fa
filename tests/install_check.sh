# What a new user does first. `make install-check` runs this beside a Label Studio export.
set -eu
rm -f labels.csv report.html model.npz batch_labels.csv

printf 'item,labels\n101,cat\n104,cat|dog\n' >gold.csv
crowdsets label label_studio.json --multilabel --gold gold.csv \
    -o labels.csv --report report.html --save model.npz
grep -q '^104,cat|dog,' labels.csv
grep -q '2 checked items' report.html

printf 'item,annotator,labels\n201,1,dog\n201,2,dog\n201,3,dog\n' >batch.csv
python -m crowdsets label batch.csv --model model.npz
grep -q '^201,dog,' batch_labels.csv
