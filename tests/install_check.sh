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

[ "${1-}" = excel ] || exit 0

# From an export to a sheet, to labels and a second sheet, and to the delivered file.
fill() {
    python expert.py fill "$1"
    soffice "-env:UserInstallation=file://$PWD/office" --headless \
        --convert-to xlsx --outdir saved "$1" >/dev/null
}
python expert.py export export.json
crowdsets sample export.json -n 100 --seed 0 --content export.json -o sample.xlsx
fill sample.xlsx
crowdsets label export.json --multilabel --gold saved/sample.xlsx \
    --accuracy 0.95 --review review.xlsx --content export.json -o first.xlsx | grep '^Check'
fill review.xlsx
crowdsets label export.json --multilabel --gold saved/sample.xlsx --gold saved/review.xlsx \
    --accuracy 0.95 -o delivered.xlsx | grep '^The promise is kept'
python expert.py check delivered.xlsx
